import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'bank, into tables with foreign keys',
  peerFrom: 'bank',
  prepare: (lab, scale) => bankCourse(lab, bankStream(scale, 'separate'), { foreignKeys: true }),
})
