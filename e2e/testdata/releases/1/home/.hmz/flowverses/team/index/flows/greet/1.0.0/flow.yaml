name: greet
version: 1.0.0
repo: file:///mnt/origin
commit: 28b3e77cae1508e549c59ee602ada8e301cab6d7
