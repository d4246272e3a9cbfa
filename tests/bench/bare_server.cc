// The least that a completion-queue server can do, as the yardstick for gRPC's
// own cost. It answers Publish with nothing. It answers each request of one
// PublishStream too, and passes it on as an Event to one Subscribe stream.
//
//     bare_server HOST:PORT

#include <deque>
#include <functional>
#include <string>

#include "absl/synchronization/mutex.h"
#include "grpcpp/grpcpp.h"
#include "pubhub/v1/pubsub.grpc.pb.h"

namespace {

using Api = pubhub::v1::PubSubService;
using Completion = std::function<void(bool)>;

// Every method is asynchronous, or gRPC would start polling threads.
struct Service : Api::Service {
  Service() {
    const auto* methods = pubhub::v1::Event::descriptor()->file()->service(0);
    for (int i = 0; i < methods->method_count(); ++i) MarkMethodRaw(i);
  }
  using Api::Service::RequestAsyncBidiStreaming;
  using Api::Service::RequestAsyncServerStreaming;
  using Api::Service::RequestAsyncUnary;
};
enum Method { kPublish, kPublishStream, kSubscribe };

grpc::ByteBuffer Bytes(const std::string& text) {
  const grpc::Slice slice(text);
  return {&slice, 1};
}

struct UnaryCall {
  UnaryCall(Service& service, grpc::ServerCompletionQueue* queue)
      : accepted([this, &service, queue](bool /*ok*/) {
          new UnaryCall(service, queue);
          writer.Finish(Bytes(""), grpc::Status::OK, &finished);
        }) {
    service.RequestAsyncUnary(kPublish, &context, &request, &writer, queue,
                              queue, &accepted);
  }

  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer{&context};
  Completion accepted;
  Completion finished = [this](bool /*ok*/) { delete this; };
};

// Writes messages one after another.
template <typename Stream>
struct Writer {
  void Write(const grpc::ByteBuffer& message) {
    waiting.push_back(message);
    if (waiting.size() == 1) stream.Write(waiting.front(), &written);
  }

  grpc::ServerContext context;
  Stream stream{&context};
  std::deque<grpc::ByteBuffer> waiting;
  Completion written = [this](bool ok) {
    waiting.pop_front();
    if (ok && !waiting.empty()) stream.Write(waiting.front(), &written);
  };
};

}  // namespace

int main(int /*argc*/, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Service service;
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials())
      .RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  new UnaryCall(service, queue.get());

  grpc::ByteBuffer subscription;
  Writer<grpc::ServerAsyncWriter<grpc::ByteBuffer>> subscriber;
  Completion subscribed = [&](bool /*ok*/) {
    pubhub::v1::Event event;
    event.mutable_subscribed();
    subscriber.Write(Bytes(event.SerializeAsString()));
  };
  service.RequestAsyncServerStreaming(kSubscribe, &subscriber.context,
                                      &subscription, &subscriber.stream,
                                      queue.get(), queue.get(), &subscribed);

  grpc::ByteBuffer request;
  Writer<grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>>
      publisher;
  Completion read = [&](bool ok) {
    if (request.Valid()) {
      subscriber.Write(request);
      publisher.Write(Bytes(""));
    }
    if (ok) publisher.stream.Read(&request, &read);
  };
  service.RequestAsyncBidiStreaming(kPublishStream, &publisher.context,
                                    &publisher.stream, queue.get(), queue.get(),
                                    &read);

  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    (*static_cast<Completion*>(tag))(ok);
  }
}
