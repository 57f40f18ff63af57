# Turns a page of the manual into a manual page. Its first line says which:
#
#   <!-- NAME(SECTION): summary -->
#
# It knows the Markdown that these pages use. A table becomes a list, which reads better in a
# terminal: the first cell is the tag, and the others follow under their columns' names.

function escape(text,    parts, count, i) {
    count = split(text, parts, "\\")
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    return text
}

# What can be typed keeps its ASCII hyphens and quotes.
function literal(text) {
    text = escape(text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return text
}

function reference(label, target) {
    sub(/#.*/, "", target)
    if (target in pages)
        target = pages[target]
    if (index(target, label "(") == 1)
        return target
    return target == "" ? label : label " (see " target ")"
}

function unlink(text,    done, link, middle) {
    while (match(text, /\[[^][]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH - 2)
        done = done substr(text, 1, RSTART - 1)
        text = substr(text, RSTART + RLENGTH)
        middle = index(link, "](")
        done = done reference(substr(link, 1, middle - 1), substr(link, middle + 2))
    }
    return done text
}

# in_code lasts from line to line, as a span may.
function spans(text,    parts, count, i, done) {
    gsub(/\*\*/, "", text)
    count = split(unlink(text), parts, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1)
            done = done ((in_code = !in_code) ? "\\fB" : "\\fR")
        done = done (in_code ? literal(parts[i]) : escape(parts[i]))
    }
    return done
}

function put(text) {
    print (text ~ /^[.']/ ? "\\&" : "") text
}

function split_row(row, cells,    count, i) {
    gsub(/\\\|/, SUBSEP, row)
    gsub(/^\| *| *\|$/, "", row)
    count = split(row, cells, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(SUBSEP, "|", cells[i])
    return count
}

function table_row(row,    cells, count, i, shown) {
    count = split_row(row, cells)
    print ".TP"
    put(spans(cells[1]))
    for (i = 2; i <= count; i++) {
        if (cells[i] == "")
            continue
        if (shown++)
            print ".br"
        if (cells[i] ~ /required/ && columns[i] == "Default")
            put("(" spans(cells[i]) ")")
        else if (count > 2 && columns[i] !~ /^(Meaning|Means|Does|Gives|Is)$/)
            put(spans(columns[i] ": " cells[i]))
        else
            put(spans(cells[i]))
    }
}

function begin(block) {
    if (!in_section)
        print ".SH DESCRIPTION"
    else if (block != ".PP" || !after_heading)
        print block
    in_section = in_block = 1
    after_heading = 0
}

BEGIN {
    pages["configuration.md"] = "lockstep.conf(5)"
    pages["sql.md"] = "lockstep-sql(7)"
    pages["lockstepctl.md"] = "lockstepctl(8)"
    pages["operation.md"] = "lockstepd(8)"
}

NR == 1 {
    split($2, page, /[()]/)
    self = page[1] "(" page[2] ")"
    gsub(/^[^:]*: | -->$/, "")
    printf ".TH %s %s %s \"Lockstep %s\"\n", toupper(page[1]), page[2], date, version
    printf ".nh\n.ad l\n.SH NAME\n%s \\- %s\n", literal(page[1]), $0
    next
}

/^```/ {
    if ((in_example = !in_example))
        begin(".PP")
    print in_example ? ".RS 4\n.EX" : ".EE\n.RE"
    next
}
in_example { put(literal($0)); next }

/^# / { next }
/^$/ { in_block = 0; next }

/^##/ {
    level = $1
    sub(/^#+ /, "")
    print (level == "##" ? ".SH " : ".SS ") spans(level == "##" && !/\[/ ? toupper($0) : $0)
    in_section = after_heading = 1
    next
}

/^\|[-|]+$/ { next }
/^\|/ && !in_block { split_row($0, columns); in_block = 1; after_heading = 0; next }
/^\|/ { table_row($0); next }

/^(-|[0-9]+\.) / {
    begin($1 == "-" ? ".IP \\(bu 2" : ".IP " $1 " 4")
    sub(/^[^ ]+/, "")
}

{
    if (!in_block)
        begin(".PP")
    sub(/^ +/, "")
    put(spans($0))
}

END {
    print ".SH SEE ALSO"
    count = split("configuration.md sql.md lockstepctl.md operation.md", order, " ")
    for (i = 1; i <= count; i++) {
        if (pages[order[i]] != self)
            others = others (others ? ", " : "") literal(pages[order[i]])
    }
    printf "%s\n.PP\nThe rest of the manual is in\n.IR %s .\n", others, literal(folder)
}
