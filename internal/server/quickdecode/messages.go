package quickdecode

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type decoder struct {
	declined bool

	branches     blocks[pb.Branch]
	inputs       blocks[pb.Input]
	histories    blocks[pb.History]
	observations blocks[pb.Observation]
	ledgers      blocks[pb.Ledger]
	reads        blocks[pb.Read]
	writes       blocks[pb.Write]
	durations    blocks[durationpb.Duration]
}

func (d *decoder) recycle() {
	for _, b := range [...]interface{ recycle() }{&d.branches, &d.inputs, &d.histories, &d.observations, &d.ledgers, &d.reads, &d.writes, &d.durations} {
		b.recycle()
	}
}

func (d *decoder) request(data string, m *pb.ArbitrateRequest) {
	for f := d.fields(data); f.next(); {
		if f.tag == 3<<3|delimited {
			list(&f, &d.branches, &m.Branches, (*decoder).branch)
		} else {
			f.viaLibrary(m)
		}
	}
}

func (d *decoder) branch(data string, m *pb.Branch) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			m.Id = f.text()
		case 2<<3 | delimited:
			m.NodeId = f.text()
		case 4<<3 | delimited:
			m.Value = f.text()
		case 5<<3 | delimited:
			m.SampleId = f.text()
		case 6<<3 | delimited:
			m.ParentStateHash = f.text()
		case 7<<3 | delimited:
			single(&f, &d.histories, &m.History, (*decoder).history)
		case 8<<3 | delimited:
			single(&f, &d.ledgers, &m.Ledger, (*decoder).ledger)
		case 9<<3 | delimited:
			list(&f, &d.inputs, &m.Inputs, func(d *decoder, data string, m *pb.Input) { d.pair(data, m, &m.NodeId, &m.Value) })
		case 11<<3 | delimited:
			single(&f, &d.durations, &m.Latency, viaLibrary)
		default:
			f.viaLibrary(m)
		}
	}
}

func (d *decoder) history(data string, m *pb.History) {
	for f := d.fields(data); f.next(); {
		if f.tag == 1<<3|delimited {
			list(&f, &d.observations, &m.Observations, func(d *decoder, data string, m *pb.Observation) { d.pair(data, m, &m.Key, &m.Digest) })
		} else {
			f.viaLibrary(m)
		}
	}
}

func (d *decoder) ledger(data string, m *pb.Ledger) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			list(&f, &d.reads, &m.Reads, func(d *decoder, data string, m *pb.Read) { d.access(data, m, &m.Key, &m.Sequence) })
		case 2<<3 | delimited:
			list(&f, &d.writes, &m.Writes, func(d *decoder, data string, m *pb.Write) { d.access(data, m, &m.Key, &m.Sequence) })
		default:
			f.viaLibrary(m)
		}
	}
}

// pair decodes an Input or an Observation, which both begin with two strings.
func (d *decoder) pair(data string, m proto.Message, first, second *string) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			*first = f.text()
		case 2<<3 | delimited:
			*second = f.text()
		default:
			f.viaLibrary(m)
		}
	}
}

// access decodes a Read or a Write, which begin alike.
func (d *decoder) access(data string, m proto.Message, key *string, sequence *uint64) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			*key = f.text()
		case 2<<3 | number:
			*sequence = f.number
		default:
			f.viaLibrary(m)
		}
	}
}
