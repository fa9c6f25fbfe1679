import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'bank, compressed with lz4',
  prepare: (lab, scale) => bankCourse(lab, bankStream(scale, 'separate', 'lz4')),
})
