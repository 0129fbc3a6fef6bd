package main

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"
	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"

	"github.com/merge-arbiter/arbiterd/internal/printable"
	"github.com/merge-arbiter/arbiterd/internal/server"
)

func newLogger(format string, level zapcore.Level) *zap.Logger {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(layout)
	if format == "console" {
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	log := zap.New(zapcore.NewCore(escaping{encoder}, zapcore.Lock(os.Stderr), level))
	// Below errors, grpc-go can quote headers.
	grpclog.SetLoggerV2(zapgrpc.NewLogger(server.Sampled(log).Named("grpc").WithOptions(zap.IncreaseLevel(max(level, zap.ErrorLevel)))))
	return log
}

// escaping keeps callers' text from driving a terminal. Both formats write fields as JSON, which leaves some control
// characters raw, and the console format writes the message as it is.
type escaping struct{ zapcore.Encoder }

func (e escaping) Clone() zapcore.Encoder { return escaping{e.Encoder.Clone()} }

func (e escaping) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	entry.Message = printable.Text(entry.Message)
	line, err := e.Encoder.EncodeEntry(entry, fields)
	if err != nil {
		return nil, err
	}
	escaped := printable.JSON(line.Bytes())
	line.Reset()
	line.AppendBytes(escaped)
	return line, nil
}

// serviceLink matches the variables that Kubernetes sets for a Service whose name starts with arbiterd.
var serviceLink = regexp.MustCompile(`_(PORT|SERVICE_HOST)(_|$)`)

// warnOfStrayVariables points out a misspelt setting, which would otherwise pass in silence.
func warnOfStrayVariables(log *zap.Logger, model *kong.Application) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		sets := func(flag *kong.Flag) bool { return slices.Contains(flag.Envs, name) }
		if strings.HasPrefix(name, envPrefix+"_") && !slices.ContainsFunc(model.Flags, sets) && !serviceLink.MatchString(name) {
			log.Warn("ignoring a variable that names no flag", zap.String("variable", name))
		}
	}
}
