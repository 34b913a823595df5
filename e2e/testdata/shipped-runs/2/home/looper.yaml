- run: |
    echo round >>rounds.log
    [ "$(wc -l <rounds.log)" != 2 ] || { echo begun >second.log; sleep 600; }
    wc -l <rounds.log
