# Reads every command's help, and then copies a template, writing out the commands at @COMMANDS@.
# The variable kind is man, bash or zsh.

function replace(text, old, new,    at, result) {
    for (result = ""; (at = index(text, old)) > 0; text = substr(text, at + length(old)))
        result = result substr(text, 1, at - 1) new
    return result text
}

# "a (the default), b or c" gives "a b c". Other help gives "".
function choices_in(text) {
    gsub(/ \([^)]*\)/, "", text)
    if (text !~ /^[a-z]+(, [a-z]+)* or [a-z]+$/)
        return ""
    gsub(/,| or/, "", text)
    return text
}

# Takes a word off the front of the line if it matches.
function take(pattern,    word) {
    if ($1 !~ pattern)
        return ""
    word = $1
    sub(/^ *[^ ]+ */, "")
    sub(/,$/, "", word)
    return word
}

function read_option(    key, has_value) {
    key = commands SUBSEP (++option_count[commands])
    letter[key] = take("^-.,$")
    has_value = $0 ~ /^ *--[^ ]+ [^ ]/
    long[key] = take("^--")
    value[key] = has_value ? take("^[^a-z]+$") : ""
    help[key] = $0
}

function roff(text) {
    return "\\&" replace(replace(replace(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
}

function write_man(command,    i, key) {
    print ".SS " roff(usage[command])
    print roff(summary[command]) "."
    for (i = 1; i <= option_count[command]; i++) {
        key = command SUBSEP i
        if (long[key] == "--help")
            continue
        print ".TP"
        printf "%s", letter[key] ? "\\fB" roff(letter[key]) "\\fR, " : ""
        print "\\fB" roff(long[key]) "\\fR" (value[key] ? " \\fI" roff(value[key]) "\\fR" : "")
        print roff(help[key])
    }
}

function write_bash(command,    i, key, kind) {
    print "    commands+=(" name[command] ")"
    for (i = 1; i <= option_count[command]; i++) {
        key = command SUBSEP i
        kind = choices_in(help[key]) ? choices_in(help[key]) : value[key]
        print "    takes['" name[command] " " long[key] "']='" kind "'"
        if (letter[key])
            print "    takes['" name[command] " " letter[key] "']='" kind "'"
    }
}

function zsh_text(text) {
    text = replace(replace(replace(text, "[", "\\["), "]", "\\]"), ":", "\\:")
    return replace(text, "'", "'\\''")
}

function zsh_action(key) {
    if (choices_in(help[key]))
        return "(" choices_in(help[key]) ")"
    if (value[key] == "DIR")
        return "_files -/"
    return value[key] ~ /FILE|OUT/ ? "_files" : value[key] == "PID" ? "_pids" : " "
}

function write_zsh(command,    i, key, rest) {
    print "subcommands+=('" name[command] ":" zsh_text(summary[command]) "')"
    print "[[ $words[2] == " name[command] " ]] && specs=("
    for (i = 1; i <= option_count[command]; i++) {
        key = command SUBSEP i
        rest = "[" zsh_text(help[key]) "]" (value[key] ? ":" value[key] ":" zsh_action(key) : "")
        print "  '*" long[key] (value[key] ? "=" : "") rest "'"
        if (letter[key])
            print "  '*" letter[key] (value[key] ? "+" : "") rest "'"
    }
    print ")"
}

FNR == NR {
    if ($1 == "Usage:") {
        name[++commands] = $3
        usage[commands] = substr($0, index($0, $2))
    } else if ($0 ~ /^ +-/) {
        read_option()
    } else if ($0 ~ /^[A-Z].*\.$/) {
        summary[commands] = substr($0, 1, length($0) - 1)
    }
    next
}

$0 == "@COMMANDS@" {
    for (command = 1; command <= commands; command++) {
        if (kind == "man")
            write_man(command)
        else if (kind == "bash")
            write_bash(command)
        else
            write_zsh(command)
    }
    next
}

{ print replace($0, "@VERSION@", version) }
