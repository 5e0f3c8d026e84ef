# Comes before a rewritten script. Its lines are joined into one, so every command ends in a semicolon.
# REPORT stands for a spare file descriptor, which leads from each part's wrapper to dfs_judge.

dfs_failures=$1; shift;

# Takes a part's number, and the $? that the part should see. A trap also reports under `set -e`.
dfs_watch() {
    trap "echo $1 \$? >&REPORT" EXIT;
    return "$2";
};

dfs_excuse_no_match() {
    [ "$1" = 1 ] || return "$1";
};

# Takes the number of parts, the last one's number, and the number below which a failure also fails the attempt.
# Reads the parts' reports in the order in which they ended, and gives the pipeline's status.
dfs_judge() {
    dfs_left=$1 dfs_ended=' ' dfs_verdict=0;
    while [ "$dfs_left" -gt 0 ]; do
        # A wrapper that was killed leaves no report.
        IFS=' ' read -r dfs_part dfs_status || dfs_part=$2 dfs_status=137;
        dfs_left=$((dfs_left - 1)) dfs_ended="$dfs_ended$dfs_part ";
        [ "$dfs_status" != 0 ] || continue;
        case $dfs_ended in *" $((dfs_part + 1)) "*) continue;; esac;
        dfs_verdict=$dfs_status;
        [ "$dfs_part" -lt "$3" ] || continue;
        # The last part's reader is outside the pipeline. If it can still be written to, the attempt fails anyway.
        if [ "$dfs_part" = "$2" ]; then (echo) 2>/dev/null || continue; fi;
        [ -s "$dfs_failures" ] || echo "$dfs_part $dfs_status" >>"$dfs_failures";
    done;
    return "$dfs_verdict";
};
