package pod

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// isolate leaves the pod with loopback alone.
func isolate() error {
	// A pod on the node's network has the node's name. There, this would cut the node off.
	if name, _ := os.Hostname(); name != hostname || os.Getpid() != 1 {
		return errors.New("this is not a paddock pod with a network of its own, so its interfaces stay")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	var refusals error
	for _, each := range interfaces {
		// A physical device, or a tunnel that the kernel puts in every namespace, can only be set down.
		if each.Flags&net.FlagLoopback == 0 && changeLink(unix.RTM_DELLINK, each.Index) != nil {
			refusals = errors.Join(refusals, changeLink(unix.RTM_NEWLINK, each.Index))
		}
	}
	if interfaces, err = net.Interfaces(); err != nil {
		return err
	}
	for _, each := range interfaces {
		if each.Flags&net.FlagLoopback == 0 && each.Flags&net.FlagUp != 0 {
			return errors.Join(fmt.Errorf("the interface %s is still up", each.Name), refusals)
		}
	}
	return nil
}

// changeLink sends one rtnetlink request about an interface, with its up flag cleared.
func changeLink(kind uint16, index int) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := binary.Append(nil, binary.NativeEndian, struct {
		unix.NlMsghdr
		unix.IfInfomsg
	}{
		unix.NlMsghdr{Len: unix.SizeofNlMsghdr + unix.SizeofIfInfomsg, Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK},
		unix.IfInfomsg{Index: int32(index), Change: unix.IFF_UP},
	})
	if err != nil {
		return err
	}
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	reply := make([]byte, 4096)
	if _, _, err := unix.Recvfrom(fd, reply, 0); err != nil {
		return err
	}
	if code := int32(binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:])); code != 0 {
		return unix.Errno(-code)
	}
	return nil
}
