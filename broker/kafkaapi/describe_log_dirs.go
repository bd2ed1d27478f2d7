package kafkaapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta"
)

// describeLogDirs reports what is on local disk, as Kafka does for tiered topics.
func (c *call) describeLogDirs(req *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse) {
	if resp.ErrorCode = c.code(c.onCluster(opDescribe)); resp.ErrorCode != 0 {
		return
	}
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir = c.Config.LogDir
	if space, err := c.Logs.FS.Space(dir.Dir); err != nil {
		dir.ErrorCode = kerr.KafkaStorageError.Code
	} else {
		dir.TotalBytes, dir.UsableBytes = space.Total, space.Free
	}
	asked := map[string][]int32{}
	for _, t := range req.Topics {
		asked[t.Topic] = append(asked[t.Topic], t.Partitions...)
	}
	for t := range c.Meta.View().Topics() {
		topic := kmsg.DescribeLogDirsResponseDirTopic{Topic: t.Name}
		for partition := range int32(len(t.Partitions)) {
			if req.Topics != nil && !slices.Contains(asked[t.Name], partition) {
				continue
			}
			if size, err := c.localSize(t, partition); err == nil {
				topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: partition, Size: size})
			}
		}
		if len(topic.Partitions) > 0 {
			dir.Topics = append(dir.Topics, topic)
		}
	}
	resp.Dirs = append(resp.Dirs, dir)
}

func (c *call) localSize(t *meta.Topic, partition int32) (size int64, err error) {
	log, err := c.Logs.Log(t.ID, partition)
	if err != nil {
		return 0, err
	}
	hot, err := log.Hot()
	if err != nil {
		return 0, err
	}
	for _, segment := range hot.Segments() {
		size += segment.Info().Size
	}
	return size, nil
}
