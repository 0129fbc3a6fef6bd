package quickdecode

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/merge-arbiter/arbiterd/proto/arbiter/v1"
)

type decoder struct {
	declined bool

	nodes        blocks[pb.Node]
	branches     blocks[pb.Branch]
	inputs       blocks[pb.Input]
	histories    blocks[pb.History]
	observations blocks[pb.Observation]
	ledgers      blocks[pb.Ledger]
	reads        blocks[pb.Read]
	writes       blocks[pb.Write]
	durations    blocks[durationpb.Duration]
	checkpoints  blocks[pb.Checkpoint]
	baselines    blocks[pb.Baseline]
}

func (d *decoder) recycle() {
	for _, b := range [...]interface{ recycle() }{&d.nodes, &d.branches, &d.inputs, &d.histories, &d.observations,
		&d.ledgers, &d.reads, &d.writes, &d.durations, &d.checkpoints, &d.baselines} {
		b.recycle()
	}
}

// viaLibrary decodes the messages that a request has few of.
func viaLibrary[M proto.Message](d *decoder, data string, m M) {
	if (proto.UnmarshalOptions{Merge: true}).Unmarshal([]byte(data), m) != nil {
		d.declined = true
	}
}

func (d *decoder) request(data string, m *pb.ArbitrateRequest) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			m.MergeNode = f.text()
		case 2<<3 | delimited:
			list(&f, &d.nodes, &m.Nodes, viaLibrary)
		case 3<<3 | delimited:
			list(&f, &d.branches, &m.Branches, (*decoder).branch)
		case 4<<3 | delimited:
			list(&f, &d.checkpoints, &m.Checkpoints, viaLibrary)
		case 5<<3 | delimited:
			list(&f, &d.baselines, &m.Baselines, viaLibrary)
		case 6<<3 | delimited:
			if m.Policy == nil {
				m.Policy = &pb.Policy{}
			}
			viaLibrary(d, f.content, m.Policy)
		case 7<<3 | delimited:
			m.Workflow = strings.Clone(f.text()) // It outlives the call, as a metric's label.
		case 8<<3 | number:
			m.Explain = f.number != 0
		default:
			d.declined = true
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
		case 3<<3 | number:
			m.Status = pb.BranchStatus(f.number)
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
			list(&f, &d.inputs, &m.Inputs, (*decoder).input)
		case 10<<3 | delimited:
			m.FaultDomain = f.text()
		case 11<<3 | delimited:
			single(&f, &d.durations, &m.Latency, (*decoder).duration)
		default:
			d.declined = true
		}
	}
}

func (d *decoder) input(data string, m *pb.Input) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			m.NodeId = f.text()
		case 2<<3 | delimited:
			m.Value = f.text()
		default:
			d.declined = true
		}
	}
}

func (d *decoder) history(data string, m *pb.History) {
	for f := d.fields(data); f.next(); {
		if f.tag != 1<<3|delimited {
			d.declined = true
			return
		}
		list(&f, &d.observations, &m.Observations, (*decoder).observation)
	}
}

func (d *decoder) observation(data string, m *pb.Observation) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			m.Key = f.text()
		case 2<<3 | delimited:
			m.Digest = f.text()
		case 3<<3 | number:
			m.Unused = f.number != 0
		default:
			d.declined = true
		}
	}
}

func (d *decoder) ledger(data string, m *pb.Ledger) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			list(&f, &d.reads, &m.Reads, func(d *decoder, data string, m *pb.Read) { d.access(data, &m.Key, &m.Sequence, &m.Prefix) })
		case 2<<3 | delimited:
			list(&f, &d.writes, &m.Writes, func(d *decoder, data string, m *pb.Write) { d.access(data, &m.Key, &m.Sequence, &m.Reversible) })
		default:
			d.declined = true
		}
	}
}

// access decodes a Read or a Write, which are laid out alike.
func (d *decoder) access(data string, key *string, sequence *uint64, flag *bool) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | delimited:
			*key = f.text()
		case 2<<3 | number:
			*sequence = f.number
		case 3<<3 | number:
			*flag = f.number != 0
		default:
			d.declined = true
		}
	}
}

func (d *decoder) duration(data string, m *durationpb.Duration) {
	for f := d.fields(data); f.next(); {
		switch f.tag {
		case 1<<3 | number:
			m.Seconds = int64(f.number)
		case 2<<3 | number:
			m.Nanos = int32(f.number)
		default:
			d.declined = true
		}
	}
}
