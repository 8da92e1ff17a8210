package proc

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

func resident(pid int) (size int64, ok bool) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0, false
	}
	defer windows.CloseHandle(process)
	var counters struct { // PROCESS_MEMORY_COUNTERS
		_, _          uint32
		_, workingSet uintptr
		_             [6]uintptr
	}
	done, _, _ := getProcessMemoryInfo.Call(uintptr(process), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return int64(counters.workingSet), done != 0
}

// descendants returns the other processes in the job.
func (c *child) descendants() (pids []int) {
	list := new(struct { // JOBOBJECT_BASIC_PROCESS_ID_LIST
		_, count uint32
		pids     [1024]uintptr
	})
	var pin runtime.Pinner
	pin.Pin(list)
	defer pin.Unpin()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.job == 0 {
		return nil
	}
	// A list that is too short is an error, and is filled all the same.
	_ = windows.QueryInformationJobObject(c.job, windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(list)), uint32(unsafe.Sizeof(*list)), nil)
	for _, pid := range list.pids[:list.count] {
		if int(pid) != c.pid {
			pids = append(pids, int(pid))
		}
	}
	return pids
}
