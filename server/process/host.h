#ifndef PUBHUB_SERVER_PROCESS_HOST_H_
#define PUBHUB_SERVER_PROCESS_HOST_H_

// What the operating system allows this process. Any thread may call.

namespace pubhub {

// The CPUs in the affinity mask, or fewer if a cgroup quota says so.
int UsableCpus();

// Takes as many file descriptors as the hard limit allows: each connection
// needs one.
void RaiseFileLimit();

}  // namespace pubhub

#endif  // PUBHUB_SERVER_PROCESS_HOST_H_
