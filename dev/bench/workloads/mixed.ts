import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'bank, all in one partition',
  peerFrom: 'bank',
  prepare: (lab, scale) => bankCourse(lab, bankStream(scale, 'mixed')),
})
