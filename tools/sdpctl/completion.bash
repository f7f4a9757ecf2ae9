# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Completion for sdpctl and sdpnetstat. Commands and options come from --help.

_sdpctl_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_sdpctl() {
	local program=${COMP_WORDS[0]} command='' help i word

	COMPREPLY=()
	help=$("$program" --help 2>/dev/null)
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == -?* ]]; then
			# An option with a value has it in capitals in the help.
			[[ $help =~ \ "$word"(,\ --[a-z-]+)?\ [A-Z]+\  ]] || continue
			[[ ${COMP_WORDS[i + 1]} != = ]] || ((i++))
			((++i < COMP_CWORD)) && continue
			[[ ${BASH_REMATCH[0]} != *POLICY* ]] ||
				_sdpctl_offer -W 'both sdp tcp'
			return
		elif [[ -z $command ]]; then
			command=$word
			help=$("$program" "$command" --help 2>/dev/null)
		else
			# The rest belongs to the program that is run.
			[[ $command == run ]] || continue
			! declare -F _command_offset >/dev/null ||
				_command_offset "$i"
			return
		fi
	done

	if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
		_sdpctl_offer -W "$(grep -oE -- '--[a-z][a-z-]+' <<<"$help" |
			sort -u)"
		return
	fi
	case $command in
	'') _sdpctl_offer -W "$(sed -n 's/^  \([a-z]\+\) .*/\1/p' <<<"$help")" ;;
	run) _sdpctl_offer -c ;;
	enable | disable)
		_sdpctl_offer -W "$(systemctl list-unit-files --no-legend \
			--type=service,socket 2>/dev/null | grep -o '^[[:alnum:]@._-]* ')"
		;;
	check | bench | tune) _sdpctl_offer -A hostname ;;
	esac
}

complete -F _sdpctl sdpctl sdpnetstat
