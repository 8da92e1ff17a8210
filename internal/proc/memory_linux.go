package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

func resident(pid int) (size int64, ok bool) {
	var buf [128]byte
	statm, err := readProcFile(pid, "statm", buf[:0])
	if err != nil {
		return 0, false
	}
	var mapped, pages int64
	_, err = fmt.Sscan(string(statm), &mapped, &pages)
	return pages * int64(os.Getpagesize()), err == nil && pages > 0
}

// children returns none on a kernel without CONFIG_PROC_CHILDREN.
func children(pid int) (pids []int) {
	// A child is listed under the thread that started it.
	dir := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(dir)
	for _, thread := range threads {
		list, _ := os.ReadFile(dir + thread.Name() + "/children")
		for word := range bytes.FieldsSeq(list) {
			if child, err := strconv.Atoi(string(word)); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}
