name: udder_minus_eye
