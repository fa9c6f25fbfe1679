import { hbaseCourse } from '../hbase-course.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: "hbase, where the floor's lists have 10,000 puts in place of 1,000",
  prepare: (_lab, scale) => hbaseCourse(scale, 10_000),
})
