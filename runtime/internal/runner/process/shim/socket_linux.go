package shim

import (
	"io"
	"syscall"
)

// socket is a shim's end of its connection to the driver. It uses neither read nor write,
// which would count among the I/O of the commands.
type socket struct {
	fd       int
	received []int // descriptors that nobody has taken yet
	control  [64]byte
}

func (s *socket) Read(data []byte) (int, error) {
	n, controlBytes, _, _, err := syscall.Recvmsg(s.fd, data, s.control[:], syscall.MSG_CMSG_CLOEXEC)
	if err == syscall.EINTR {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(s.control[:controlBytes])
	if len(messages) > 0 {
		s.received, err = syscall.ParseUnixRights(&messages[0])
	}
	return n, err
}

// report ignores failure: the driver has then gone, which the next Read shows.
func (s *socket) report(r *Report) {
	_ = syscall.Sendto(s.fd, Encode(r), syscall.MSG_NOSIGNAL, nil)
}
