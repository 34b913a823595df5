# The model's port differs at each test, so both accounts take it from a variable.
details: true
env:
  LAST_WORD: after
accounts:
  scripted:
    paid:
      env:
        HMZ_SCRIPTED_URL: ${MODEL_URL}
    team:
      env:
        HMZ_SCRIPTED_KEY: {secret: team-key}
        HMZ_SCRIPTED_URL: ${MODEL_URL}
runtimes:
  ssh:
    box:
      host: box.invalid
      user: me
      port: 2222
      workdir: /srv/work
