package client

import (
	"context"

	"github.com/verge-runtime/verge/runtime/api"
)

const schedulesPath = "/v1/schedules"

// ApplySchedule has the gateway keep a workflow that has a schedule, in place of any of its name.
func (c *Client) ApplySchedule(ctx context.Context, s *Submission) (api.Schedule, error) {
	return submit[api.Schedule](ctx, c, schedulesPath, s)
}

// Schedules lists them.
func (c *Client) Schedules(ctx context.Context) (api.Schedules, error) {
	return decode[api.Schedules](c.open(ctx, schedulesPath, nil))
}

// PauseSchedule starts no more of its runs.
func (c *Client) PauseSchedule(ctx context.Context, name string) (api.Schedule, error) {
	return post[api.Named, api.Schedule](ctx, c, schedulesPath+"/pause", &api.Named{Name: name})
}

// ResumeSchedule goes on from its next run.
func (c *Client) ResumeSchedule(ctx context.Context, name string) (api.Schedule, error) {
	return post[api.Named, api.Schedule](ctx, c, schedulesPath+"/resume", &api.Named{Name: name})
}

// DeleteSchedule leaves its runs to finish.
func (c *Client) DeleteSchedule(ctx context.Context, name string) (api.Schedule, error) {
	return post[api.Named, api.Schedule](ctx, c, schedulesPath+"/delete", &api.Named{Name: name})
}
