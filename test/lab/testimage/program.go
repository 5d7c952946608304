package testimage

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// The images' program is spelled out here, not compiled: a lab has no compiler,
// and thousands of images with a program of 200 bytes cost nothing to serve.

type behaviour int

const (
	sleep behaviour = iota // Wait for SIGINT or SIGTERM, then exit 0.
	crash                  // Exit 1.
)

// program is a static Linux executable. Architectures other than amd64 get
// arm64's, which an amd64 node fails to execute just as it would their own.
func program(architecture string, does behaviour) []byte {
	if architecture == "amd64" {
		return executable(elf.EM_X86_64, amd64(does))
	}
	return executable(elf.EM_AARCH64, must(binary.Append(nil, binary.LittleEndian, arm64(does))))
}

func amd64(does behaviour) []byte {
	exit := func(status byte) []byte { return []byte{0xbf, status, 0, 0, 0, 0xb8, 231, 0, 0, 0, 0x0f, 0x05} }
	if does == crash {
		return exit(1)
	}
	return append([]byte{
		0x68, 0x02, 0x40, 0, 0, // push {SIGINT, SIGTERM}
		0x31, 0xff, 0x48, 0x89, 0xe6, 0x31, 0xd2, 0x41, 0xba, 8, 0, 0, 0, // (SIG_BLOCK, sp, nil, 8)
		0xb8, 14, 0, 0, 0, 0x0f, 0x05, // rt_sigprocmask
		0x48, 0x89, 0xe7, 0x31, 0xf6, // (sp, nil, nil, 8)
		0xb8, 128, 0, 0, 0, 0x0f, 0x05, // rt_sigtimedwait
	}, exit(0)...)
}

func arm64(does behaviour) []uint32 {
	exit := func(status uint32) []uint32 { return []uint32{0xd2800000 | status<<5, 0xd2800bc8, 0xd4000001} }
	if does == crash {
		return exit(1)
	}
	return append([]uint32{
		0xd2880040, 0xf81f0fe0, // push {SIGINT, SIGTERM}
		0xd2800000, 0x910003e1, 0xd2800002, 0xd2800103, // (SIG_BLOCK, sp, nil, 8)
		0xd28010e8, 0xd4000001, // rt_sigprocmask
		0x910003e0, 0xd2800001, // (sp, nil, nil, 8)
		0xd2801128, 0xd4000001, // rt_sigtimedwait
	}, exit(0)...)
}

// executable wraps code in an ELF file with one segment, which maps all of it.
func executable(machine elf.Machine, code []byte) []byte {
	const base, headerSize, segmentSize = 0x400000, 64, 56
	size := uint64(headerSize + segmentSize + len(code))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Entry: base + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	segment := elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X),
		Vaddr: base, Filesz: size, Memsz: size, Align: 0x10000,
	}
	return slices.Concat(
		must(binary.Append(nil, binary.LittleEndian, header)),
		must(binary.Append(nil, binary.LittleEndian, segment)),
		code)
}
