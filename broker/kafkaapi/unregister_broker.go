package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
	"firn/meta/controller"
)

func (c *call) unregisterBroker(req *kmsg.UnregisterBrokerRequest, resp *kmsg.UnregisterBrokerResponse) {
	ctx, cancel := c.within(0)
	defer cancel()
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.onCluster(opAlter)); resp.ErrorCode != 0 {
		return
	}
	resp.ErrorCode, resp.ErrorMessage = c.explain(c.decide(ctx, false, func(v *meta.View) (meta.Change, error) {
		return controller.Unregister(v, req.BrokerID)
	}))
}
