version: v2
breaking:
  # WIRE would let a call go, or a field be renamed under adapters that import this package.
  use: [FILE]
