# shellcheck shell=bash
# Completion of hutch for bash. The program itself says what to offer.

_hutch() {
    local line=${COMP_LINE:0:COMP_POINT} piece words=() answer

    # Bash also splits at = and :, so join the pieces that had no space between them.
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ ${#words[@]} -gt 0 && $line != [[:space:]]* ]] || words+=("")
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#piece}}
        line=${line:${#piece}}
    done
    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)

    COMPREPLY=()
    case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    words)
        answer=("${answer[@]:1}")
        COMPREPLY=("${answer[@]%%$'\t'*}")
        ;;
    esac
}

complete -F _hutch hutch
