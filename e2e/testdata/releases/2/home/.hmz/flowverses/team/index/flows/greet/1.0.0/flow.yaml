name: greet
version: 1.0.0
repo: file:///mnt/origin
commit: 00c9d314e79c924e771a3aa115006b7e446c8e84
