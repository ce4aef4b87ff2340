# bash completion for ntrace. Written by `ntrace completion bash`.

# Sets `options`, and `hint` for the word that follows $2 in the command $1.
_ntrace_describe() {
    case $1 in
    '')
        options='--help --version'
        hint='words collect stop wait env sessions mark snapshot ps stack heap list-profiles verify repair convert report diff events completion help'
        ;;
    collect)
        tail=yes
        options='
            --process-id
            --name
            --follow
            --diagnostic-port
            --dsrouter
            --allow-remote
            --once
            --only
            --no-children
            --spare-sdk
            --no-suspend
            --resume-runtime
            --preset
            --on-demand
            --with
            --calls-from
            --sample-interval
            --cpu-samples
            --cpu-interval
            --profile
            --providers
            --clrevents
            --clreventlevel
            --buffersize
            --buffering-mode
            --rundown
            --no-recovery
            --crash-reports
            --snapshot-on
            --snapshot-cooldown
            --ignore-request
            --dump-on
            --mark-signal
            --perf-map
            --output
            --format
            --rotate-time
            --rotate-size
            --keep
            --keep-size
            --after-each
            --keep-on
            --summary
            --log
            --duration
            --stop-on
            --stop-on-file
            --stop-on-event
            --stop-on-newline
            --no-stdin
            --max-size
            --stopping-event-provider-name
            --stopping-event-event-name
            --stopping-event-payload-filter
            --stop-delay
            --on-stop
            --kill-after
            --stop-timeout
            --connect-timeout
            --session
            --detach
            --show-child-io
            --verdict
            --strict
            --quiet
            --help'
        case $2 in
        --process-id | -p) hint='ask pids' ;;
        --name | -n) hint='ask names' ;;
        --diagnostic-port | --dport) hint='files' ;;
        --dsrouter) hint='words android android-emu ios-sim ios' ;;
        --only) hint='' ;;
        --preset) hint='words ci service' ;;
        --with) hint='ask additions' ;;
        --calls-from) hint='' ;;
        --sample-interval) hint='' ;;
        --cpu-samples) hint='words auto on off' ;;
        --cpu-interval) hint='' ;;
        --profile) hint='ask profiles' ;;
        --providers) hint='' ;;
        --clrevents) hint='' ;;
        --clreventlevel) hint='' ;;
        --buffersize) hint='' ;;
        --buffering-mode) hint='words drop block' ;;
        --snapshot-on) hint='' ;;
        --snapshot-cooldown) hint='' ;;
        --ignore-request) hint='' ;;
        --dump-on) hint='' ;;
        --mark-signal) hint='' ;;
        --output | -o) hint='files' ;;
        --format) hint='words nettrace speedscope chromium folded pprof' ;;
        --rotate-time) hint='' ;;
        --rotate-size) hint='' ;;
        --keep) hint='' ;;
        --keep-size) hint='' ;;
        --after-each) hint='ask commands' ;;
        --keep-on) hint='words always failure' ;;
        --summary) hint='files' ;;
        --log) hint='files' ;;
        --duration) hint='' ;;
        --stop-on) hint='' ;;
        --stop-on-file) hint='files' ;;
        --stop-on-event) hint='' ;;
        --max-size) hint='' ;;
        --stopping-event-provider-name) hint='' ;;
        --stopping-event-event-name) hint='' ;;
        --stopping-event-payload-filter) hint='' ;;
        --stop-delay) hint='' ;;
        --on-stop) hint='words keep terminate' ;;
        --kill-after) hint='' ;;
        --stop-timeout) hint='' ;;
        --connect-timeout) hint='' ;;
        --session) hint='' ;;
        *) hint='' ;;
        esac
        ;;
    stop)
        options='
            --all
            --event
            --json
            --quiet
            --help'
        case $2 in
        --event) hint='' ;;
        *) hint='ask sessions' ;;
        esac
        ;;
    wait)
        options='
            --json
            --quiet
            --help'
        case $2 in
        *) hint='ask sessions' ;;
        esac
        ;;
    env)
        options='
            --quiet
            --help'
        case $2 in
        *) hint='ask sessions' ;;
        esac
        ;;
    sessions)
        options='
            --json
            --quiet
            --help'
        case $2 in
        *) hint='' ;;
        esac
        ;;
    mark)
        options='
            --quiet
            --help'
        case $2 in
        *) hint='ask sessions' ;;
        esac
        ;;
    snapshot)
        options='
            --output
            --last
            --json
            --quiet
            --help'
        case $2 in
        --output | -o) hint='files' ;;
        --last) hint='' ;;
        *) hint='ask sessions' ;;
        esac
        ;;
    ps)
        options='
            --json
            --quiet
            --help'
        case $2 in
        *) hint='' ;;
        esac
        ;;
    stack)
        options='
            --process-id
            --name
            --diagnostic-port
            --children
            --verbose
            --json
            --quiet
            --help'
        case $2 in
        --process-id | -p) hint='ask pids' ;;
        --name | -n) hint='ask names' ;;
        --diagnostic-port | --dport) hint='files' ;;
        *) hint='ask sessions' ;;
        esac
        ;;
    heap)
        options='
            --process-id
            --name
            --diagnostic-port
            --output
            --buffersize
            --number
            --verbose
            --json
            --quiet
            --help'
        case $2 in
        --process-id | -p) hint='ask pids' ;;
        --name | -n) hint='ask names' ;;
        --diagnostic-port | --dport) hint='files' ;;
        --output | -o) hint='files' ;;
        --buffersize) hint='' ;;
        --number) hint='' ;;
        *) hint='ask sessions' ;;
        esac
        ;;
    list-profiles)
        options='
            --quiet
            --help'
        case $2 in
        *) hint='' ;;
        esac
        ;;
    verify)
        options='
            --json
            --strict
            --min-named
            --quiet
            --help'
        case $2 in
        --min-named) hint='' ;;
        *) hint='files' ;;
        esac
        ;;
    repair)
        options='
            --output
            --quiet
            --help'
        case $2 in
        --output | -o) hint='files' ;;
        *) hint='files' ;;
        esac
        ;;
    convert)
        options='
            --format
            --output
            --process
            --metric
            --from
            --to
            --managed-only
            --quiet
            --help'
        case $2 in
        --format) hint='words nettrace speedscope chromium folded pprof' ;;
        --output | -o) hint='files' ;;
        --process) hint='' ;;
        --metric) hint='words wall cpu alloc lock exception await heap' ;;
        --from) hint='' ;;
        --to) hint='' ;;
        *) hint='files' ;;
        esac
        ;;
    report)
        options='
            --json
            --markdown
            --html
            --number
            --verbose
            --inclusive
            --test
            --process
            --metric
            --from
            --to
            --managed-only
            --quiet
            --help'
        case $2 in
        --html) hint='files' ;;
        --number | -n) hint='' ;;
        --test) hint='' ;;
        --process) hint='' ;;
        --metric) hint='words wall cpu alloc lock exception await heap' ;;
        --from) hint='' ;;
        --to) hint='' ;;
        *) hint='files' ;;
        esac
        ;;
    diff)
        options='
            --fail-above
            --json
            --markdown
            --html
            --number
            --verbose
            --process
            --metric
            --from
            --to
            --quiet
            --help'
        case $2 in
        --fail-above) hint='' ;;
        --html) hint='files' ;;
        --number | -n) hint='' ;;
        --process) hint='' ;;
        --metric) hint='words wall cpu alloc lock exception await heap' ;;
        --from) hint='' ;;
        --to) hint='' ;;
        *) hint='' ;;
        esac
        ;;
    events)
        options='
            --provider
            --event
            --stacks
            --process
            --from
            --to
            --quiet
            --help'
        case $2 in
        --provider) hint='' ;;
        --event) hint='' ;;
        --process) hint='' ;;
        --from) hint='' ;;
        --to) hint='' ;;
        *) hint='files' ;;
        esac
        ;;
    completion)
        options='
            --quiet
            --help'
        case $2 in
        *) hint='words bash zsh fish powershell' ;;
        esac
        ;;
    help)
        options='
            --quiet
            --help'
        case $2 in
        *) hint='ask commands' ;;
        esac
        ;;
    esac
}

_ntrace_offer() {
    local value
    case $1 in
    files) compopt -o default 2>/dev/null ;;
    'words '*) mapfile -t COMPREPLY < <(compgen -W "${1#words }" -- "$2") ;;
    'ask '*)
        while IFS=$'\t' read -r value _; do
            printf -v value %q "$value"
            [[ $value != "$2"* ]] || COMPREPLY+=("$value")
        done < <(command ntrace candidates "${1#ask }" 2>/dev/null)
        ;;
    esac
}

_ntrace_after_dashes() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    else
        _ntrace_offer files
    fi
}

_ntrace() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local name='' options='' hint='' tail='' i
    COMPREPLY=()
    if [[ $word == = ]]; then
        word=''
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    ((COMP_CWORD == 1)) || name=${COMP_WORDS[1]}
    _ntrace_describe "$name" "$previous"
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ $tail && ${COMP_WORDS[i]} == -- ]]; then
            _ntrace_after_dashes $((i + 1)) "$word"
            return
        fi
    done
    [[ $word != -* ]] || hint="words $options"
    _ntrace_offer "$hint" "$word"
}

complete -F _ntrace ntrace
