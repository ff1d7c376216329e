#compdef hutch
# Completion of hutch for zsh. The program itself says what to offer.

_hutch() {
    local program=${${(Q)words[1]}/#\~\//$HOME/}
    local -a answer offers

    answer=(${(f)"$($program --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    [[ $PREFIX != --*=* ]] || compset -P 1 '*='
    case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    words)
        offers=("${(@)answer[2,-1]/$'\t'/:}")
        _describe hutch offers
        ;;
    esac
}

# Found in $fpath, this file is itself the function. Otherwise it is being sourced.
if [[ $funcstack[1] = _hutch ]]; then
    _hutch "$@"
else
    compdef _hutch hutch
fi
