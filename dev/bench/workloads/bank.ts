import { bankCourse } from '../bank-course.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'Debezium transfers, a topic for each table, transactions on',
  prepare: (lab, scale) => bankCourse(lab, bankStream(scale, 'separate')),
})
