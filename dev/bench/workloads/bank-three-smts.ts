import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

const KAFKA_TRANSFORMS = 'org.apache.kafka.connect.transforms'

/** Flatten the envelope, work on the row, and name the table after the topic. */
const chain = {
  transforms: 'unwrap,trim,route',
  'transforms.unwrap.type': 'io.debezium.transforms.ExtractNewRecordState',
  'transforms.unwrap.add.fields': 'op',
  'transforms.trim.type': `${KAFKA_TRANSFORMS}.ReplaceField$Value`,
  'transforms.trim.exclude': '__op',
  'transforms.route.type': `${KAFKA_TRANSFORMS}.RegexRouter`,
  'transforms.route.regex': '.*\\.public\\.(.*)',
  'transforms.route.replacement': '$1',
}

export default defineWorkload({
  description: 'bank, through ExtractNewRecordState, ReplaceField and RegexRouter',
  prepare: (lab, scale) =>
    bankCourse(lab, bankStream(scale, 'separate'), {
      configs: ({ penstock, peer }) => ({
        penstock: { ...penstock, ...chain },
        peer: { ...peer, ...chain, 'collection.name.format': '${topic}' },
      }),
    }),
})
