# Completion of hutch for fish. The program itself says what to offer.

function __hutch_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    type -q -- $program; or return
    set -l answer ($program --complete $words[2..] "$typed" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    set -l value (string replace -r -- '^--[^=]*=' '' "$typed")

    set -l offers
    switch "$answer[1]"
        case files
            # What fish offers for a command that it knows nothing of.
            set offers (complete -C "__hutch_unknown $value")
        case folders
            set offers (__fish_complete_directories "$value")
        case programs
            set offers (complete -C "$value")
        case words
            set offers $answer[2..]
    end
    string join \n -- "$flag"$offers
end

complete -c hutch -f -a '(__hutch_complete)'
