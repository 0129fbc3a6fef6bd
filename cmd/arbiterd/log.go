package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zapgrpc"
	"google.golang.org/grpc/grpclog"
)

// In each second, the first lines with one message are all written, and after them one in so many.
const sampleFirst, sampleEvery = 100, 100

func newLogger(format string, level zapcore.Level) *zap.Logger {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(layout)
	if format == "console" {
		encoder = zapcore.NewConsoleEncoder(layout)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)
	if level > zap.DebugLevel {
		core = zapcore.NewSamplerWithOptions(core, time.Second, sampleFirst, sampleEvery)
	}
	log := zap.New(core)
	// Below errors, grpc-go can quote headers.
	grpclog.SetLoggerV2(zapgrpc.NewLogger(log.Named("grpc").WithOptions(zap.IncreaseLevel(max(level, zap.ErrorLevel)))))
	return log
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
