#compdef hmz
# Completion of hmz for zsh.
_hmz() {
	local line
	local -a found
	for line in ${(f)"$(command ${${(Q)words[1]}/#\~\//$HOME/} completion words -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)"}; do
		if [[ $line == :files ]]; then
			compset -P '--[a-z-]##='
			_files
			return
		fi
		found+=("${${${line%%$'\t'*}//:/\\:}}:${${line#*$'\t'}//\\/\\\\}")
	done
	_describe -V hmz found
}

if [[ $funcstack[1] == _hmz ]]; then
	_hmz "$@" # loaded from fpath
else
	compdef _hmz hmz
fi
