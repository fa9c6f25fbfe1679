import { bankStream, transfers } from '../streams/bank.ts'
import { messageOf, topicTreeCourse } from '../topic-tree-course.ts'
import { defineWorkload } from '../workload.ts'

export default defineWorkload({
  description: 'Debezium transfers to a topic for each row, on Mosquitto; the floor is a bare MQTT.js publisher',
  prepare(_lab, scale) {
    const stream = bankStream(scale, 'separate')
    const messages = [...transfers(stream.accounts, stream.transfers)].flatMap(({ changes }) => changes.map(messageOf))
    return Promise.resolve(topicTreeCourse(stream, messages))
  },
})
