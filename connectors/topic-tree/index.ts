import { defineSink, keyOfRow } from '../../sdk/index.ts'
import { topicTreeConfig } from './config.ts'
import { createEncoder, type Step } from './encoder.ts'
import { TopicTreeSink } from './sink.ts'

export default defineSink({
  name: 'TopicTreeSink',
  doc: 'Publishes database rows as retained MQTT 5 topics, so that a subscriber gets the current value and then every change.',
  config: topicTreeConfig,
  // G5: one writer has one client id, by which the broker cuts its predecessor off.
  singleWriter: () => true,
  copiesTables: (config) => config.snapshot,
  encoder: createEncoder,
  open: (config, context) => TopicTreeSink.open(config, context),
  rowOf: ({ target, key }) => {
    const { step } = target as Step
    return { table: step.place, key: keyOfRow(step, key) || null }
  },
  describe: ({ target, key, data }) => {
    const { step, operation } = target as Step
    return { path: step.place, operation, key: keyOfRow(step, key), value: Buffer.from(data).toString() }
  },
})
