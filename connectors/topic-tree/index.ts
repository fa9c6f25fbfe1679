import { defineSink } from '../../sdk/index.ts'
import { needsOneWriter, topicTreeConfig } from './config.ts'
import { createEncoder, type Step } from './encoder.ts'
import { TopicTreeSink } from './sink.ts'

export default defineSink({
  name: 'TopicTreeSink',
  doc: 'Publishes database rows as retained MQTT 5 topics, so that a subscriber gets the current value and then every change.',
  config: topicTreeConfig,
  singleWriter: needsOneWriter,
  encoder: createEncoder,
  open: (config, context) => TopicTreeSink.open(config, context),
  rowOf: ({ target, key }) => ({ table: (target as Step).path, key: key === '' ? null : key }),
  describe: ({ target, key, data }) => {
    const { path, operation } = target as Step
    return { path, operation, key, value: Buffer.from(data).toString() }
  },
})
