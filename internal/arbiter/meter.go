package arbiter

import "context"

// Meter is told, again and again while a message is judged, about how much memory the session and its response hold.
// No count of a message's elements foretells that: nested prefix reads take twenty times their decoded size.
// Its error stops the work, and is returned as it is.
type Meter func(held int) error

type meterKey struct{}

// WithMeter returns a context under which Arbitrate and Apply report to the meter.
func WithMeter(ctx context.Context, meter Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, meter)
}

// proceed returns why the work must stop, if it must.
func (s *Session) proceed(ctx context.Context, responseBytes int) error {
	if err := ctx.Err(); err != nil || s.meter == nil {
		return err
	}
	return s.meter(s.Footprint() + responseBytes)
}
