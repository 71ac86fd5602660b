package stage

import "golang.org/x/sys/unix"

// isMountPoint asks the kernel. Device numbers would miss a bind mount, and mistake a btrfs subvolume for one.
func isMountPoint(dir string) bool {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, 0, &info)
	if err != nil || info.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT == 0 { // before Linux 5.8
		return onOtherDevice(dir)
	}
	return info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
