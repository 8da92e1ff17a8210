package proc

import (
	"syscall"
	"unsafe"
)

// The system call behind libproc, which Go can otherwise reach only with cgo.
const (
	callListPIDs   = 1 // PROC_INFO_CALL_LISTPIDS
	callPIDInfo    = 2 // PROC_INFO_CALL_PIDINFO
	listByParent   = 6 // PROC_PPID_ONLY
	flavorTaskInfo = 4 // PROC_PIDTASKINFO
)

func resident(pid int) (size int64, ok bool) {
	var info struct { // proc_taskinfo
		_, resident int64
		_           [80]byte
	}
	n, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callPIDInfo, uintptr(pid), flavorTaskInfo, 0,
		uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	return info.resident, errno == 0 && n == unsafe.Sizeof(info)
}

func children(pid int) (pids []int) {
	var list [1024]int32
	n, _, errno := syscall.Syscall6(syscall.SYS_PROC_INFO, callListPIDs, listByParent, uintptr(pid), 0,
		uintptr(unsafe.Pointer(&list)), unsafe.Sizeof(list))
	if errno != 0 {
		return nil
	}
	for _, child := range list[:n/unsafe.Sizeof(list[0])] {
		pids = append(pids, int(child))
	}
	return pids
}
