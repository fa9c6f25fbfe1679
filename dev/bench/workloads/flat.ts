import { flatCourse } from '../flat-course.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'Plain inserts, exactly once',
  prepare: (lab, scale) => flatCourse(lab, scale),
})
