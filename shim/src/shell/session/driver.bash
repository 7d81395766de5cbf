# shellcheck shell=bash
# shellcheck disable=SC2154  # mod.rs sets __pw_start, __pw_files and __pw_origin, and defines __pw_helper.
# The functions with which phasewall-sh drives a shell that lives on. mod.rs tells how they fit together.
# They call nothing but `builtin`, which no line may redefine, and evaluate none of their variables.

# Runs between commands. It keeps $? and $- unless the command's own end has, and turns off whatever
# would show the driver's steps or make bash read the next command otherwise than it was judged.
# $3 is `late` if the prompt has been shown.
__pw_hold() {
    [[ ${__pw_held-} ]] || __pw_held=("$1" "$2" '' "$1")
    builtin set +xvET
    builtin hash -r 2>/dev/null
    if builtin shopt -q expand_aliases; then __pw_aliases=on; fi
    builtin shopt -u expand_aliases
    builtin shopt -s interactive_comments
    if [[ $- == *i* ]]; then
        [[ -S /dev/fd/0 ]] || builtin exit 126
        [[ ${3-} ]] || builtin : "$(__pw_helper --hold-terminal <&200)"
    fi
    builtin return "${__pw_held[0]}"
}

__pw_return() {
    builtin return "$1"
}

# Prints what the shell holds, with $1 after each part.
__pw_describe() {
    builtin shopt -po
    builtin shopt -p
    builtin printf %b "$1"
    builtin declare -p
    builtin printf %b "$1"
    builtin declare -f
    builtin printf %b "$1"
}

# Reads one command, has it judged, and prints the code to run. $1 lists the traps, which a function hides.
__pw_next() {
    {
        {
            builtin printf '%s\0' "$$" "${__pw_held[0]}" "${__pw_held[1]}" "${#__pw_held[@]}" "${__pw_held[@]:3}" \
                "${__pw_lines-0}" "${PS2-}" "$__pw_start" "$__pw_files" "$1"
            __pw_describe '\0'
            [[ -z ${__pw_aliases-} ]] || builtin alias -p
            builtin printf '\0'
            builtin pwd
        } 2>/dev/null | __pw_helper --next "$__pw_origin" 9<&0 <&8 8<&-
    } 8<&0
    # The helper's watchdog ends it with 126, and the shell lives on. After any other failure it cannot.
    case $? in
    0) ;;
    126) builtin echo "__pw_held=(126 '' '' 126)" ;;
    *) builtin echo 'builtin exit 126' ;;
    esac
}
