import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

const withoutSchemas = {
  'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'key.converter.schemas.enable': false,
  'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
  'value.converter.schemas.enable': false,
}

export default defineWorkload({
  description: 'bank, as JSON without schemas',
  peerFrom: 'bank',
  prepare: (lab, scale) =>
    bankCourse(lab, bankStream(scale, 'schemaless'), {
      configs: ({ penstock }) => ({ penstock: { ...penstock, ...withoutSchemas } }),
    }),
})
