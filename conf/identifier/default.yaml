# The first identifier that knows the cow names her.
name: [manifest, file_name, rfid]
clock_offset_s: null # the tag reader's clock minus the camera's; null estimates it
