import { flatCourse } from '../flat-course.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: "flat, with the peer's own config",
  peerFrom: 'flat',
  prepare: (lab, scale) => flatCourse(lab, scale, ({ peer }) => ({ penstock: peer })),
})
