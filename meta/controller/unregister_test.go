package controller_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

func TestAVoterStaysWhileTheMajorityNeedsIt(t *testing.T) {
	s := tell(t, 12, 2)
	for _, b := range []meta.Broker{{ID: 3, Voter: true}, {ID: 4, Voter: true}, {ID: 5, Voter: true, Fenced: true}} {
		s.then(controller.Register(s.v, b, "", nil), "")
	}
	_, err := controller.Unregister(s.v, 4)
	require.ErrorIs(t, err, controller.ErrBrokerInUse)
	s.then(s.must(controller.Unregister(s.v, 5)), "")
	s.then(s.must(controller.Unregister(s.v, 4)), "")
}
