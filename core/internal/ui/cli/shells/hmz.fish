# Completion of hmz for fish.
function __hmz_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    set --erase words[1]
    command --query $program; or return
    set -l found (command $program completion words -- $words (string trim --left --chars '"\'' -- "$current") 2>/dev/null </dev/null)
    if test "$found" = :files
        # For a command that it does not know, fish offers files.
        complete --do-complete "__hmz_no_such_command $current"
    else
        string join \n -- $found
    end
end

complete --command hmz --erase
complete --command hmz --no-files --keep-order --arguments '(__hmz_complete)'
