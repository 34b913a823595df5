- when: "Apples\n\nDon't hurry"
  write: {apples: "ripe\n"}
- when: "Beans\n\nDon't hurry"
  write: {rotten: "beans\n"}
- write: {cherries: "half\n"}
  sleep: 600
