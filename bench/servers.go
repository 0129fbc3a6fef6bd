package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"google.golang.org/grpc"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

// emptyServer is stock grpc-go: it decodes the request and answers nothing.
type emptyServer struct {
	pb.UnimplementedArbiterServiceServer
}

func (emptyServer) Arbitrate(context.Context, *pb.ArbitrateRequest) (*pb.ArbitrateResponse, error) {
	return &pb.ArbitrateResponse{}, nil
}

func serveEmpty(address string) error {
	listener, err := net.Listen(networkOf(address))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	pb.RegisterArbiterServiceServer(server, emptyServer{})
	return server.Serve(listener)
}

func networkOf(address string) (network, path string) {
	if path, ok := strings.CutPrefix(address, "unix://"); ok {
		return "unix", path
	}
	return "tcp", address
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// process is a server that the benchmark started.
type process struct {
	*exec.Cmd
	address string
}

// fleet ends the servers that it started.
type fleet []*process

func (f *fleet) stop() {
	for _, p := range *f {
		_ = errors.Join(p.Process.Kill(), p.Wait()) // being killed is its error
	}
}

// start runs a server on the address, or on a free port if that is empty, and waits until it listens.
func (f *fleet) start(address string, command func(address string) *exec.Cmd) (p *process, err error) {
	if address == "" {
		if address, err = freeAddress(); err != nil {
			return nil, err
		}
	}
	p = &process{command(address), address}
	if err := p.Start(); err != nil {
		return nil, err
	}
	*f = append(*f, p)
	network, path := networkOf(address)
	// The first run of OPA compiles it.
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline) && p.alive(); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial(network, path); err == nil {
			return p, conn.Close()
		}
	}
	return nil, fmt.Errorf("%v did not start listening", p.Cmd)
}

func (p *process) alive() bool {
	_, err := p.memory("VmRSS")
	return err == nil
}

// cpu returns the processor time that the process has used.
func (p *process) cpu() (time.Duration, error) { return cpuOf(p.Process.Pid) }

func cpuOf(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// After the program's name, the 12th and 13th fields are user and system time, in hundredths of a second.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) * 10 * time.Millisecond, err
}

// memory returns a figure from the process's status, such as VmRSS, in MiB.
func (p *process) memory(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes / 1024, err
}
