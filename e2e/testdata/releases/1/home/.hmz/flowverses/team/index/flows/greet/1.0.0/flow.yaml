name: greet
version: 1.0.0
repo: file:///mnt/origin
commit: dca23fba978e3907c12d0300f3b2c31c015643a8
