import { hbaseCourse } from '../hbase-course.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: "Messages of 1 KB into four regions of HBase; the floor is the Java client's put(list), with no Kafka",
  prepare: (_lab, scale) => hbaseCourse(scale, 1000),
})
