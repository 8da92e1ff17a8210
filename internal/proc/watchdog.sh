# Run by /bin/sh beside the host. It keeps a list of process trees, and when its
# input ends, as the host has died, it ends them and removes their private
# directories. See tree_unix.go for the rules. Each line of input is a request:
#
#   watch MARK SCOPE PID:START PRIVATE   adds a tree
#   forget MARK                          takes it off the list
#   end MARK MEMBERS,SESSIONS            ends it now, and replies "MARK STATUS"
#
# SCOPE is "tree", "root" (keep the descendants) or "blind" (the process table is
# not ours to read). A list is words between spaces, so that `case` can search it.

newline='
'

# Each system has a function that sets $table to "pid:start:parent:session" for
# each live process, and one that sets $marked to the marked pids.
linux_table() {
	# Descriptor 3 lists the processes that are older than the trees, in the form
	# of ls. This shell is not among them, so an empty answer is a failure.
	stats= environs= limits=
	for pid in $(ls -1i /proc | grep -vwFf /proc/self/fd/3 | grep -o ' [0-9][0-9]*$'); do
		stats="$stats $pid/stat" environs="$environs $pid/environ" limits="$limits $pid/limits"
	done
	[ -n "$stats" ] || stats='[0-9]*/stat' environs='[0-9]*/environ' limits='[0-9]*/limits'
	table=
	cd /proc || return
	rows=$(grep -as ') ' $stats /dev/null)
	set -f
	IFS=$newline
	for row in $rows; do
		# The name, in parentheses, may hold anything. The shortest match is quicker.
		fields=${row#*) }
		case $fields in *') '*) fields=${row##*) } ;; esac
		IFS=' '
		set -- $fields
		[ $# -lt 20 ] || [ "$1:${18}" = Z:1 ] || table="$table ${row%%/*}:${20}:$2:$4"
	done
	unset IFS
	set +f
}

linux_marked() {
	for file in $(
		grep -lsF "$variables" $environs
		grep -lsF "$marks" $limits
	); do
		marked="$marked${file%/*} "
	done
}

# The ps of macOS shows no session, so the process group stands in for it.
darwin_table() { table=$(darwin_rows); }

darwin_rows() {
	ps -ax -o pid= -o ppid= -o pgid= -o state= -o lstart= |
		while read -r pid parent group state _ month day time _; do
			case $state in
			Z*) ;;
			*) echo "$pid:$month-${day#0}-$time:$parent:$group" ;;
			esac
		done
}

darwin_marked() {
	# The brackets keep grep from finding itself.
	patterns=$(printf ' AGENTRUNNER_TREE_%s=[1]\n' $marks)
	marked=" $(ps -axwwE -o pid= -o command= | grep "$patterns" |
		while read -r pid _; do printf '%s ' "$pid"; done)"
}

# scan sets $alive to the pids of the trees, and fails if there are none.
scan() {
	alive=' ' marked=' ' table=
	[ "$members$lone" = '  ' ] || "${system}_table"
	[ -z "$marks" ] || "${system}_marked"
	for row in $table; do
		# A session whose number has gone to a stranger is ours no more.
		pid=${row%%:*}
		case $sessions in *" $pid "*)
			case $members in
			*" ${row%:*:*} "*) ;;
			*) sessions="${sessions%% $pid *} ${sessions#* $pid }" ;;
			esac
			;;
		esac
	done
	before=
	while [ "$before" != "$alive" ]; do
		before=$alive
		for row in $table; do
			pid=${row%%:*} process=${row%:*:*} session=${row##*:}
			case $alive in *" $pid "*) continue ;; esac
			belongs || continue
			alive="$alive$pid "
			case $members in *" $process "*) continue ;; esac
			members="$members$process "
			[ "$session" != "$pid" ] || sessions="$sessions$pid "
		done
	done
	# These come last, so that their children do not count.
	for row in $table; do
		case $lone in *" ${row%:*:*} "*) alive="$alive${row%%:*} " ;; esac
	done
	for pid in $unseen; do
		if kill -0 "$pid"; then alive="$alive$pid "; fi
	done
	[ "$alive" != ' ' ]
}

belongs() {
	case $members in *" $process "*) return 0 ;; esac
	parent=${row%:*}
	case $alive in *" ${parent##*:} "*) return 0 ;; esac
	case $sessions in *" $session "*) return 0 ;; esac
	case $marked in *" $pid "*) return 0 ;; esac
	return 1
}

any_alive() {
	for pid in "$@"; do kill -0 "$pid" && return; done
	return 1
}

# linger gives the processes ten times $tenth seconds to exit.
linger() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		any_alive "$@" || return
		sleep "$tenth"
	done
}

# each_tree calls a function with $mark, $scope, $root and $private set, for
# each of the marks that follow.
each_tree() {
	action=$1
	shift
	for mark in "$@"; do
		eval "tree=\$tree_$mark"
		scope=${tree%% *} tree="${tree#* } "
		root=${tree%% *} tree=${tree#* }
		private=${tree% }
		"$action"
	done
}

add_to_scans() {
	roots="$roots ${root%%:*}"
	case $scope in
	tree)
		members="$members$root "
		[ -n "$told" ] || sessions="$sessions${root%%:*} "
		marks=${marks:+$marks$newline}$mark
		variables=${variables:+$variables$newline}AGENTRUNNER_TREE_$mark=1
		;;
	root) lone="$lone$root " ;;
	blind) unseen="$unseen ${root%%:*}" ;;
	esac
}

remove_private() {
	[ -n "$private" ] || return 0
	# The dot keeps a newline at the end of the name.
	private=$(printf %b. "$private")
	rm -rf -- "${private%.}"
}

# clean_up ends the trees with the given marks. $members and $sessions may hold
# what the host knows of them, and $told is then its list of sessions.
clean_up() {
	each_tree add_to_scans "$@"
	# A process that forks and exits during one scan hides its child from it, but
	# not from the next.
	if scan || scan; then
		# An agent has just seen the end of its stdin, and may be saving its state.
		saving=
		for pid in $roots; do
			case $alive in *" $pid "*) saving="$saving $pid" ;; esac
		done
		if [ -n "$saving" ]; then
			linger $saving
			scan
		fi
		kill -TERM $alive
		linger $alive
		for _ in 1 2 3 4 5 6 7 8 9 10; do
			scan || scan || break
			kill -KILL $alive
			sleep 0.05
		done
	fi
	each_tree remove_private "$@"
}

watched= members=' ' sessions=' ' lone=' '
while read -r request mark details; do
	case $request in
	watch)
		eval "tree_$mark=\$details"
		watched="$watched $mark"
		;;
	forget)
		unset "tree_$mark"
		others=
		for other in $watched; do
			[ "$other" = "$mark" ] || others="$others $other"
		done
		watched=$others
		;;
	end)
		{
			(
				told=${details#*,}
				members=" ${details%,*} " sessions=" $told "
				clean_up "$mark"
			)
			echo "$mark $?"
		} &
		;;
	esac
done
[ -z "$watched" ] || clean_up $watched
wait
