name: under
