package shop;

import org.apache.ibatis.annotations.Param;
import org.apache.ibatis.annotations.Select;

/** These selects write. Without affectData MyBatis would see nothing to commit. */
interface ShipmentMapper {
    /** The result that the key got before; or null, and the key is this transaction's. */
    @Select(affectData = true, value = "select lockstep.begin_job(#{key})")
    String beginJob(String key);

    /** The new parcel's number, or null if there is no such order. */
    @Select(affectData = true, value = """
        insert into shop.shipments (order_id) select id from shop.orders where id = #{order}
        returning parcel""")
    Long ship(String order);

    @Select(affectData = true, value = """
        select lockstep.transition('shop.orders', #{order}, 'COMPLETED')""")
    String markCompleted(String order);

    /** Not void: MyBatis must map the empty value that a void function gives. */
    @Select(affectData = true, value = "select lockstep.finish_job(#{key}, #{result}::jsonb)")
    String finishJob(@Param("key") String key, @Param("result") String result);
}
