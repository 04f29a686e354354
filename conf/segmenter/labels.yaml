name: labels
folder: null # where the Labelme files are; null looks beside each camera file
