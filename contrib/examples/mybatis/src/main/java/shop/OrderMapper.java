package shop;

import org.apache.ibatis.annotations.Options;
import org.apache.ibatis.annotations.Options.FlushCachePolicy;
import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;

/**
 * These selects write. Without affectData MyBatis would see nothing to commit, and without
 * flushCache it would answer a repeated call from the session's cache. It asks PostgreSQL for each
 * parameter's type, which jsonb_build_object leaves open: hence the casts.
 */
interface OrderMapper {
    /** Null if the key is new, else the response that it got before. */
    @Select(affectData = true, value = """
        select lockstep.begin_command('submit-order', #{key}, #{order},
            jsonb_build_object('orderId', #{order}::text, 'version', #{version}::bigint))""")
    @Options(flushCache = FlushCachePolicy.TRUE)
    String beginCommand(
        @Param("key") String key, @Param("order") String order, @Param("version") long version);

    @Select(affectData = true, value = """
        select lockstep.transition('shop.orders', #{order}, 'SUBMITTED', #{version})""")
    @Options(flushCache = FlushCachePolicy.TRUE)
    String markSubmitted(@Param("order") String order, @Param("version") long version);

    @Select(affectData = true, value = """
        select lockstep.start_process('order-fulfillment', #{order},
            jsonb_build_object('orderId', #{order}::text))""")
    @Options(flushCache = FlushCachePolicy.TRUE)
    String startFulfillment(@Param("order") String order);

    /** Stores the response and returns it. */
    @Select(affectData = true, value = """
        select response
        from jsonb_build_object('result', #{result}::text, 'eventId', #{event}::text) response,
            lockstep.finish_command('submit-order', #{key}, response)""")
    @Options(flushCache = FlushCachePolicy.TRUE)
    String finishCommand(
        @Param("key") String key, @Param("result") String result, @Param("event") String event);
}
