libcommon_a_SOURCES = \
	common/base/backoff.c common/base/backoff.h \
	common/base/base.h \
	common/base/json.c common/base/json.h \
	common/base/log.c common/base/log.h \
	common/base/loop.c common/base/loop.h \
	common/base/role.h \
	common/base/text.c common/base/text.h \
	common/broker/amqp_link.h \
	common/broker/broker.c common/broker/broker.h \
	common/child/child.c common/child/child.h \
	common/child/confine.c common/child/confine.h \
	common/child/gate.c common/child/gate.h \
	common/child/health.c common/child/health.h \
	common/child/metrics.c common/child/metrics.h \
	common/config/config.c common/config/config.h \
	common/config/describe.c \
	common/config/endpoint_rules.c \
	common/config/environment.c common/config/environment.h \
	common/config/handler_rules.c \
	common/config/load.c \
	common/config/reader.c common/config/reader.h \
	common/config/reconciler.h \
	common/config/reconciler_rules.c \
	common/config/reconciler_settings.c \
	common/config/rules.c common/config/rules.h \
	common/config/settings.c common/config/settings.h \
	common/config/source.c common/config/source.h \
	common/config/values.c common/config/values.h \
	common/engine/auth.c common/engine/auth.h \
	common/engine/bpmn.c common/engine/bpmn.h \
	common/engine/camunda7.c common/engine/camunda7.h \
	common/engine/camunda7_callers.c \
	common/engine/camunda7_catcher.c \
	common/engine/camunda7_census.c \
	common/engine/camunda7_commands.c \
	common/engine/camunda7_messages.c \
	common/engine/camunda7_observations.c \
	common/engine/camunda7_sightings.c \
	common/engine/camunda7_variables.c \
	common/engine/camunda8.c common/engine/camunda8.h \
	common/engine/camunda8_census.c \
	common/engine/camunda8_commands.c \
	common/engine/camunda8_observations.c \
	common/engine/camunda8_sightings.c \
	common/engine/census.c common/engine/census.h \
	common/engine/commands.h \
	common/engine/engine.c common/engine/engine.h \
	common/engine/inquiry.c common/engine/inquiry.h \
	common/engine/numbers.c common/engine/numbers.h \
	common/engine/observations.c common/engine/observations.h \
	common/engine/request.c common/engine/request.h \
	common/engine/sightings.h \
	common/handler/call.c common/handler/call.h \
	common/handler/contract.c common/handler/contract.h \
	common/handler/fault.c common/handler/fault.h \
	common/handler/signature.c common/handler/signature.h \
	common/http/client.c common/http/client.h \
	common/http/listener.c common/http/listener.h \
	common/http/signature.c common/http/signature.h \
	common/http/trace.c common/http/trace.h \
	common/http/webhook.c common/http/webhook.h \
	common/ipc/channel.c common/ipc/channel.h \
	common/ipc/messages.c common/ipc/messages.h \
	common/ipc/wiring.c common/ipc/wiring.h \
	common/pg/connect.c common/pg/connect.h \
	common/pg/greeting.c common/pg/greeting.h \
	common/pg/pool.c common/pg/pool.h \
	common/pg/session.c common/pg/session.h \
	common/pg/values.c common/pg/values.h

if KAFKA
libcommon_a_SOURCES += common/broker/kafka.c
endif
if AMQP
libcommon_a_SOURCES += common/broker/amqp.c common/broker/amqp_link.c
endif
