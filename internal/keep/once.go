package keep

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"
)

// Once holds the images for a moment, and reports on them. What fails is tried again for as long as patience lasts.
// Beside a running instance it restores and pins, and leaves saving and releasing to that one.
func (k *Keeper) Once(ctx context.Context, patience time.Duration) (Report, error) {
	giveUp := time.Now().Add(patience)
	err := k.shelf.lock()
	defer k.shelf.unlock()
	alone := !errors.Is(err, errTaken)
	if !alone {
		k.Log.Info("another instance is running, and looks after the saved copies")
	}
	s, wants, err := k.awaitRuntime(ctx, giveUp)
	if err != nil {
		return Report{}, err
	}
	defer s.close()

	statuses := make([]ImageStatus, len(wants))
	var holders sync.WaitGroup
	for i, w := range wants {
		holders.Go(func() { statuses[i] = s.newHolder(w).once(ctx, giveUp, alone) })
	}
	holders.Wait()
	if ctx.Err() != nil {
		return Report{}, ctx.Err()
	}
	if alone && statuses[0].Held {
		if err := s.releaseOthers(ctx, wants); err != nil {
			k.Log.Warn("cannot release what is no longer wanted", "error", err)
		}
	}
	return newReport(s.version, s.readNode().Distribution, statuses), nil
}

// awaitRuntime returns a session, and the images to hold in it.
func (k *Keeper) awaitRuntime(ctx context.Context, giveUp time.Time) (*session, []want, error) {
	for retry := newRetry(runtimeRetry); ctx.Err() == nil; retry.wait(ctx) {
		s, err := k.connect(ctx)
		if err == nil {
			var wants []want
			if wants, err = s.survey(ctx, nil); err == nil {
				return s, wants, nil
			}
			s.close()
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, errNoSandbox) || !time.Now().Before(giveUp) {
			return nil, nil, err
		}
		retry.failed(k.Log, "waiting for the runtime", err)
	}
	return nil, nil, ctx.Err()
}

func (h *holder) once(ctx context.Context, giveUp time.Time, save bool) ImageStatus {
	for ctx.Err() == nil {
		wait := h.hold(ctx)
		if s := h.status(); s.Held || s.err != nil && time.Now().Add(wait).After(giveUp) {
			break
		}
		sleep(ctx, wait, nil)
	}
	if save {
		h.keepCopy(ctx)
	} else if h.status().Held && h.verifyCopy(ctx, h.target.Digest) == nil {
		h.update(func(s *ImageStatus) { s.Saved = true })
	}
	return h.status()
}
