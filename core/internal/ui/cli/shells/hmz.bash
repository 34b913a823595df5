# Completion of hmz for bash.
_hmz() {
	local line=${COMP_LINE:0:COMP_POINT} words=() word i
	# Bash also splits at =, : and @. Join what no space parts, up to the cursor.
	for ((i = 0; i <= COMP_CWORD; i++)); do
		if [[ $i == 0 || $line == [[:space:]]* ]]; then
			words+=("")
			line=${line#"${line%%[![:space:]]*}"}
		fi
		word=${line:0:${#COMP_WORDS[i]}}
		words[${#words[@]} - 1]+=$word
		line=${line:${#word}}
	done
	local current=${words[${#words[@]} - 1]#[\"\']} candidate about
	words[${#words[@]} - 1]=$current
	local kept=${current%"$2"} # bash replaces only $2

	COMPREPLY=()
	while IFS=$'\t' read -r candidate about; do
		if [[ $candidate == :files ]]; then
			compopt -o default 2>/dev/null # bash 3 has none
		else
			COMPREPLY+=("${candidate#"$kept"}")
		fi
	done < <(command "${1/#\~\//$HOME/}" completion words -- "${words[@]:1}" 2>/dev/null </dev/null)
}
complete -F _hmz hmz
